defaults: [ema, preview, scoring, checkpoint]
