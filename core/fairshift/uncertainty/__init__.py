"""What selection has hidden: the weights that the training rows may have, and the outcomes of the declined."""
