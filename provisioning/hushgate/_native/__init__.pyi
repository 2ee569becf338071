from .builder import *
from .circuits import *
from .client import *
from .image import *

VERSION: str
