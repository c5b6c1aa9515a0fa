"""Turning pictures, tables and arrays into what environments show."""
