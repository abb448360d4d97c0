"""What people read: sentences, Markdown, HTML and plots, made from stored results alone."""
