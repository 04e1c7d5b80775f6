"""Makes lessons from the dev tasks' gold: frozen graded examples, and rubrics that a model drafts from them."""
