"""LLC: linear cyclic models with hidden confounders (Hyttinen, Eberhardt and Hoyer).

The model is x = xB + e, row causing column, with any covariance Σ of e. Throughout, W = I − B, so
that e = xW, and a shape is given in conditions K and variables d.
"""
