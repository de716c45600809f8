"""Every sentence that a reader is told. `messages/` words each warning and error, from its code and its values."""
