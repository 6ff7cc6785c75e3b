"""Tables that are fitted to an exported model's outputs: score, confidence, pose and remap."""
