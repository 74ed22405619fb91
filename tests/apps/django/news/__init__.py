"""A news site that uses Django's own cache framework, on its Redis backend."""
