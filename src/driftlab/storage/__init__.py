"""What is kept on disk: run directories, model files, their migrations, and caches."""
