"""`stripback.toml`: its tables, and how it is loaded."""

from optimizer.config.loading import load_config as load_config
from optimizer.config.loading import parse_config as parse_config
from optimizer.config.model_tables import AgentConfig as AgentConfig
from optimizer.config.model_tables import ModelConfig as ModelConfig
from optimizer.config.model_tables import PriceConfig as PriceConfig
from optimizer.config.tables import CONFIG_NAME as CONFIG_NAME
from optimizer.config.tables import BudgetConfig as BudgetConfig
from optimizer.config.tables import Config as Config
from optimizer.config.tables import EvalConfig as EvalConfig
from optimizer.config.tables import SearchConfig as SearchConfig
from optimizer.config.tables import ServerConfig as ServerConfig
