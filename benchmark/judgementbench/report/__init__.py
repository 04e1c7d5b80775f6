"""The figures and pages that show results: the private report, the public site, and data frames for Python."""
