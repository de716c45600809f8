"""What a reader is told. The statistics are in the modules above, which import nothing from here."""
