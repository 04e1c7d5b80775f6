"""The workbench that `jb view` serves: private pages, with no script, on where judges went wrong and why.

Only settling an item and opening the holdout write to the workspace.
"""
