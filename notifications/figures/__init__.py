"""Counts and rates, which hold nothing about anyone, and the model alarm's test."""
