"""The neural language model of Bengio et al. (2003), which two studies train from scratch."""
