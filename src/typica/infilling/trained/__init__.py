"""The paper's infiller: an encoder-decoder model that was trained for both stages."""
