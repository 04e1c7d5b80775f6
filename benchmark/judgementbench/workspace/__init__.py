"""Makes a workspace, checks it, and manages who can open it."""
