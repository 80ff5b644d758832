# The baseline: Nano Banana Pro draws each page from the same text, title, captions and layout.
name: nanobanana
renderer: gemini
scan_share: 0
augraphy_share: 0
