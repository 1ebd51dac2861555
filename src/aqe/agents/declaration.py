from aqe.agents.lifecycle import AgentType, Outcome

__all__ = ["AgentType", "Outcome"]
