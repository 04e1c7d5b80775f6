"""The workbench in a browser: it reads a request, calls the API, and renders a page that has no script.

What each screen of `jb view` shows. All of it is private. Only settling and opening the holdout write.
"""
