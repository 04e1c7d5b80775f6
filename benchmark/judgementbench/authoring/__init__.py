"""The owner's workflows: making a workspace, and moving tables in and out of it."""
