' Draws a new sheet from the steps that minmc_xl.hosts.draw_commands describes.
Option Explicit

Private steps As Variant
Private sheet As Worksheet
Private plot As Object
Private plotStep As Long
Private addedNames As Collection

' Draw all of the page or, if a step fails, leave the workbook as it was and return why.
Public Function Paint(ByVal book As Workbook, pageSteps As Variant) As String
    Dim previous As Object, wasSaved As Boolean, i As Long
    steps = pageSteps
    Set previous = book.ActiveSheet
    Set addedNames = New Collection
    wasSaved = book.Saved
    If book.ProtectStructure Then
        Paint = "The workbook is protected, so no sheet can be added."
        Exit Function
    End If

    On Error GoTo failed
    Application.ScreenUpdating = False
    Set sheet = book.Worksheets.Add(After:=previous, Count:=1)
    i = LBound(steps, 1)
    Do While i <= UBound(steps, 1)
        Follow i
        If steps(i, 0) = "cells" Then i = i + CLng(steps(i, 2))
        i = i + 1
    Loop
    Application.ScreenUpdating = True
    Exit Function
failed:
    Paint = "The sheet could not be drawn: " & Err.Description
    TakeBack previous
    book.Saved = wasSaved
    Application.ScreenUpdating = True
End Function

Private Sub TakeBack(ByVal previous As Object)
    Dim added As Variant
    On Error Resume Next
    For Each added In addedNames
        added.Delete
    Next added
    Application.DisplayAlerts = False
    sheet.Delete
    Application.DisplayAlerts = True
    previous.Activate
End Sub

Private Sub Follow(ByVal i As Long)
    Select Case steps(i, 0)
    Case "sheet"
        sheet.Name = steps(i, 1)
        ActiveWindow.DisplayGridlines = False
    Case "width"
        sheet.Range(steps(i, 1)).EntireColumn.ColumnWidth = steps(i, 2)
    Case "format"
        FormatArea i
    Case "cells"
        WriteCells i
    Case "formula"
        sheet.Range(steps(i, 1)).FormulaArray = steps(i, 2)
    Case "chart"
        AddChart i
    Case "series"
        AddSeries i
    Case "name"
        addedNames.Add sheet.Parent.Names.Add(steps(i, 2), "='" & sheet.Name & "'!" & steps(i, 1))
        sheet.Range(steps(i, 1)).Select
    End Select
End Sub

Private Sub FormatArea(ByVal i As Long)
    With sheet.Range(steps(i, 1))
        .Font.Bold = steps(i, 2)
        .Font.Italic = steps(i, 3)
        If steps(i, 4) > 0 Then .Font.Size = steps(i, 4)
        .Font.Color = Colour(steps(i, 5))
        If steps(i, 6) < 0 Then
            .Interior.ColorIndex = xlColorIndexNone
        Else
            .Interior.Color = Colour(steps(i, 6))
        End If
        .HorizontalAlignment = IIf(steps(i, 7), xlRight, xlGeneral)
        .NumberFormat = steps(i, 8)
    End With
End Sub

Private Sub WriteCells(ByVal i As Long)
    Dim values() As Variant, r As Long, c As Long
    ReDim values(1 To CLng(steps(i, 2)), 1 To CLng(steps(i, 3)))
    For r = 1 To UBound(values, 1)
        For c = 1 To UBound(values, 2)
            If VarType(steps(i + r, c - 1)) <> vbString Then
                values(r, c) = steps(i + r, c - 1)
            ElseIf steps(i + r, c - 1) <> "" Then
                ' Without the apostrophe Excel would read the text as a formula, number or date.
                values(r, c) = "'" & steps(i + r, c - 1)
            End If
        Next c
    Next r
    sheet.Range(steps(i, 1)).Value2 = values
End Sub

Private Sub AddChart(ByVal i As Long)
    With sheet.Range(steps(i, 1))
        Set plot = sheet.ChartObjects.Add(.Left, .Top, .Width, .Height).Chart
    End With
    plotStep = i
    plot.ChartType = xlXYScatter
    ' Excel fills a new chart from the cells around the selection.
    Do While plot.SeriesCollection.Count > 0
        plot.SeriesCollection(1).Delete
    Loop
End Sub

Private Sub AddSeries(ByVal i As Long)
    With plot.SeriesCollection.NewSeries
        .Values = sheet.Range(steps(i, 2))
        .XValues = sheet.Range(steps(i, 1))
        .Name = steps(i, 3)
        If steps(i, 4) Then
            .ChartType = xlXYScatterLinesNoMarkers
            .Format.Line.Visible = msoTrue
            .Format.Line.ForeColor.RGB = Colour(steps(i, 5))
            .Format.Line.Weight = 1.5
        Else
            .MarkerStyle = xlMarkerStyleCircle
            .MarkerSize = 3
            .MarkerForegroundColor = Colour(steps(i, 5))
            .MarkerBackgroundColor = Colour(steps(i, 5))
        End If
    End With
    ' A chart has no axes until it has a series.
    If plot.SeriesCollection.Count = 1 Then LabelChart plotStep
End Sub

Private Sub LabelChart(ByVal i As Long)
    plot.HasTitle = True
    plot.ChartTitle.Text = steps(i, 2)
    plot.ChartTitle.Characters.Font.Size = 11
    plot.HasLegend = True
    plot.Legend.Position = xlLegendPositionRight
    SetAxis plot.Axes(xlCategory), steps(i, 3), steps(i, 6), steps(i, 7)
    SetAxis plot.Axes(xlValue), steps(i, 4), steps(i, 8), steps(i, 9)
    With plot.Axes(xlValue)
        .TickLabels.NumberFormat = steps(i, 5)
        .HasMajorGridlines = True
        .MajorGridlines.Border.Color = RGB(225, 225, 225)
    End With
End Sub

Private Sub SetAxis(ByVal plotAxis As Object, ByVal caption As String, least As Variant, greatest As Variant)
    plotAxis.HasTitle = True
    plotAxis.AxisTitle.Text = caption
    If VarType(least) = vbDouble Then
        plotAxis.MaximumScale = greatest
        plotAxis.MinimumScale = least
    End If
End Sub

' Excel's colour for 0xRRGGBB.
Private Function Colour(ByVal code As Long) As Long
    Colour = RGB(code \ 65536, (code \ 256) Mod 256, code Mod 256)
End Function
