"""The pages of `preset=real`, which imitate books, notices, reports, magazines and newspapers on real paper sizes."""
