"""Changing a GeNIe file in place, a section at a time."""
