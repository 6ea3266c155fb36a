"""What every layer needs: failures, folders, configuration and text."""
