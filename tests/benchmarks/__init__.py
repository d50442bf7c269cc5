"""`make bench`: the real stack, beside its peers, against the same receiver."""
