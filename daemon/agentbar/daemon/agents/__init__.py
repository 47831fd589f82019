"""One folder for each agent, and the recorder that they all talk to."""
