"""What a live policy's kept decisions and their outcomes show: `ledger` holds them, and `monitoring` reports."""
