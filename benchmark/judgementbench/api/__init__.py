"""Every workflow, once. The command line calls these, and `judgementbench` exports them."""
