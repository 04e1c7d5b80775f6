"""What each screen of `jb view` shows. All of it is private. Only settling and opening the holdout write."""
