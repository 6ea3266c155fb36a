description: The terminal's own colours
dark: true
colors:
  background: "ansi_default"
  surface: "ansi_default"
  panel: "ansi_default"
  foreground: "ansi_default"
  muted: "ansi_default"
  border: "ansi_bright_black"
  primary: "ansi_magenta"
  secondary: "ansi_blue"
  accent: "ansi_cyan"
  success: "ansi_green"
  warning: "ansi_yellow"
  error: "ansi_red"
