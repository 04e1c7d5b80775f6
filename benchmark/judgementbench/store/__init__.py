"""All that a workspace keeps sealed, who may open it, and the search for anything that has leaked from it."""
