"""Array helpers and a plain logistic fit, which every layer may use."""
