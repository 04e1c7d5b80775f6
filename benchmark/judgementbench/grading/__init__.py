"""Collects people's grades blind, and settles what they disagree on."""
