"""Make a vision-language model read Japanese documents."""
