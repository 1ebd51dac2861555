"""One module an agent type. The registry finds every `AgentType` that a module here defines."""
