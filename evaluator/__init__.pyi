from . import fake as fake
from . import stats as stats
from .api import Run as Run
from .api import arun as arun
from .api import import_logs as import_logs
from .api import load as load
from .api import plan as plan
from .api import run as run
from .core.errors import EvaluatorError as EvaluatorError
from .core.errors import InputError as InputError
from .report.compare.compare import compare as compare
from .report.compare.gate import gate as gate
from .report.history.listing import history as history
from .report.labels.agreement import agreement as agreement
from .report.labels.sample import draw_labels as draw_labels
from .report.report import Report as Report
from .sweep.catalogue import catalogue as catalogue
from .sweep.settings import Sweep as Sweep
from .sweep.starters import init as init
from .sweep.starters import sweep_schema as sweep_schema
from .terminal.status import status as status
from .viewer.viewer import view as view

__version__: str
