"""What every layer shares: records, configuration, errors, hashing and files."""
