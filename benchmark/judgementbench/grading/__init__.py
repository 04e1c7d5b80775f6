"""People's part: grading blind, and settling what they disagree on."""
