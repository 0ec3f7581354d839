"""From a background to masks: alignment, still image, lighting, noise and regions."""
