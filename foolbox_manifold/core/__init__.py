"""The engine, algorithms, reducers and FID. Nothing here imports Foolbox or ART."""
