def failure_of(step):
    try:
        step()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return "no error"
