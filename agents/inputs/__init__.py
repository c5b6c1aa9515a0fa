"""From observations to what models take: layouts, checks, pictures and backbones."""
