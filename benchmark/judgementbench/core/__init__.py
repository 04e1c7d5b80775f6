"""The code that every layer shares: records, configuration, errors, hashing and files."""

__version__ = "0.1.0"
