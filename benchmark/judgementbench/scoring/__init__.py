"""From replies and gold to tables. Everything here is derived afresh, so nothing here costs a call."""
