"""Fair classification under sample selection bias."""
