"""From an image to faces: detector, FNM, Procrustes, LAM."""
