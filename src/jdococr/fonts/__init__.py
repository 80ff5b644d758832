"""The fonts that pages are set in: fetching the paper's, finding the user's, and knowing what each can draw."""
