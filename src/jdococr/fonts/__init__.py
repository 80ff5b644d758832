"""Fonts for rendering: fetching the paper's, finding the user's, and checking what each can draw."""
