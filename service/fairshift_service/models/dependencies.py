"""What the routes of any feature use to take a model's name and to get the model."""

from typing import Annotated

from fastapi import Path

from fairshift_service.models.cache import ModelCache
from fairshift_service.web.dependencies import from_state

ModelName = Annotated[str, Path(description="A model's id, or an alias.")]
CacheDep = Annotated[ModelCache, from_state("model_cache")]
