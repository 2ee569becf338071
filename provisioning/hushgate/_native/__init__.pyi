from .builder import *
from .circuits import *
from .client import *
from .image import *
from .manifest import *
from .plans import *
from .platforms import *
from .protection import *
from .replicas import *
from .sgx_lkl import *
from .store import *

VERSION: str
