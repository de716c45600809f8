"""Criteria, the places where they are measured, and how sure each measurement is."""
