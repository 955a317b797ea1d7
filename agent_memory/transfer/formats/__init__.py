"""One reader for each format. A reader checks what it is given and stages it; none touches the store."""
