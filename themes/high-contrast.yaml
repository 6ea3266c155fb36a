description: White and bright colours on black
dark: true
colors:
  background: "#000000"
  surface: "#141414"
  panel: "#333333"
  foreground: "#ffffff"
  muted: "#d0d0d0"
  border: "#b0b0b0"
  primary: "#ff9ad0"
  secondary: "#d0bcff"
  accent: "#7fdbff"
  success: "#7dff9b"
  warning: "#ffe14d"
  error: "#ff8c8c"
