"""Operations on an image and a `Face`."""
