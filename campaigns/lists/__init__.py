"""Named lists of people, which campaigns send to or leave out."""
