"""The tasks and gold of a workspace: creating, importing, generating, editing and exporting them."""
