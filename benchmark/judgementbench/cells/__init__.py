"""The one route from stored replies to item scores, states, usage and transcripts. It needs no gold."""
